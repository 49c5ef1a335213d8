"""Application Auto Scaling as the witness sets and sees it."""

KINDS = {"Read": (5, 50, 60.0), "Write": (10, 400, 70.0)}


def subject(resource, kind):
    level = "index" if "/index/" in resource else "table"
    return {
        "ServiceNamespace": "dynamodb",
        "ResourceId": f"table/{resource}",
        "ScalableDimension": f"dynamodb:{level}:{kind}CapacityUnits",
    }


def scale(db, resource, kinds=KINDS):
    """`resource` is "TABLE" or "TABLE/index/NAME"; `kinds` gives each its least, most and target percent."""
    service = db.service("application-autoscaling")
    for kind, (least, most, percent) in kinds.items():
        service.register_scalable_target(**subject(resource, kind), MinCapacity=least, MaxCapacity=most)
        service.put_scaling_policy(
            **subject(resource, kind),
            PolicyName=f"{kind}-policy",
            PolicyType="TargetTrackingScaling",
            TargetTrackingScalingPolicyConfiguration={
                "TargetValue": percent,
                "PredefinedMetricSpecification": {
                    "PredefinedMetricType": f"DynamoDB{kind}CapacityUtilization"
                },
            },
        )


def scaling_of(db, resource):
    """What scale() would be given to set the resource up as it is."""
    service = db.service("application-autoscaling")
    targets = service.describe_scalable_targets(ServiceNamespace="dynamodb")["ScalableTargets"]
    policies = service.describe_scaling_policies(ServiceNamespace="dynamodb")["ScalingPolicies"]
    found = {}
    for kind in KINDS:
        own = subject(resource, kind).items()
        for target in (each for each in targets if own <= each.items()):
            (policy,) = (each for each in policies if own <= each.items())
            percent = policy["TargetTrackingScalingPolicyConfiguration"]["TargetValue"]
            found[kind] = (target["MinCapacity"], target["MaxCapacity"], percent)
    return found
