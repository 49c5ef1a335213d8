# A copy in four shards, one pod each. When it is complete, apply finish.yaml. See docs/scale.md.
# To share a comparison, put verify in place of copy in both files.
apiVersion: batch/v1
kind: Job
metadata:
  name: add-gsi-shards
spec:
  completionMode: Indexed
  completions: 4 # the N of --shard, below
  parallelism: 4
  backoffLimitPerIndex: 6
  podFailurePolicy:
    rules:
      # An evicted shard continues from its checkpoint.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      # Bad usage or bad data. Exit 4 is retried: it may mean that the shard's last pod still runs.
      - action: FailIndex
        onExitCodes: {operator: In, values: [2, 3]}
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: add-gsi # bound to an IAM role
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
            - --shard=$(JOB_COMPLETION_INDEX)/4
          resources:
            requests: {cpu: "1", memory: 256Mi}
