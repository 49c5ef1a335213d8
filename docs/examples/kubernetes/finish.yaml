# The command of shards.yaml without --shard: it requires every shard, then verifies the copy.
apiVersion: batch/v1
kind: Job
metadata:
  name: add-gsi-finish
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3]}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: add-gsi
      containers:
        - name: add-gsi
          image: registry.example.com/add-gsi:0.1.0
          command: [add-gsi]
          args:
            - copy
            - orders
            - archive
            - --region=us-east-1
            - --state=dynamodb:add-gsi-state
          resources:
            requests: {cpu: "1", memory: 256Mi}
