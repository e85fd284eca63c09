# Needs KEDA (keda.sh) in the cluster. Without it, leave this file out and scale by hand.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: redis
      metadata:
        address: redis.unshade.svc:6379
        passwordFromEnv: REDIS_PASSWORD
        listName: rq:queue:unshade
        listLength: "20"  # waiting jobs per worker
