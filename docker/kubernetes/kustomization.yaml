# Set your images and bucket here, create the secret (docs/operations.md), then:
#   kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: unshade
resources: [redis.yaml, api.yaml, worker.yaml, autoscaling.yaml]
images:
  - {name: unshade-api, newName: registry.example/unshade-api, newTag: 0.1.0}
  - {name: unshade-worker-cuda, newName: registry.example/unshade-worker-cuda, newTag: 0.1.0}
configMapGenerator:
  - name: unshade
    literals:
      - UNSHADE_STORE_URL=s3://your-bucket/unshade
      - AWS_REGION=us-east-1
