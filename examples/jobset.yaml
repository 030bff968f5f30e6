# Trains on a v6e-16 in GKE: four pods, one on each host of the slice.
#
#     kubectl apply -f examples/jobset.yaml
#
# The cluster needs JobSet's controller and a multi-host TPU node pool of this topology. GKE tells
# each pod its slice, its peers and its place, so the command is the same on all four.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: slicerun
  annotations:
    # A node pool is one slice. This keeps the pods in one pool, and other jobs out of it.
    alpha.jobset.sigs.k8s.io/exclusive-topology: cloud.google.com/gke-nodepool
spec:
  failurePolicy:
    maxRestarts: 3
  replicatedJobs:
    - name: slice
      replicas: 1
      template:
        spec:
          # Both are the number of hosts: the topology's chips over the chips of a pod.
          parallelism: 4
          completions: 4
          completionMode: Indexed
          # A host cannot rejoin a running slice, so one failure makes JobSet restart all pods.
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 30
              nodeSelector:
                cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
                cloud.google.com/gke-tpu-topology: 4x4
              containers:
                - name: train
                  # Your image, with slicerun, the framework and the script.
                  image: REGION-docker.pkg.dev/PROJECT/REPOSITORY/IMAGE
                  # The script gets most of the pod's grace period, to write a checkpoint.
                  command: [slicerun, launch, --grace-period, "25", examples/train_jax.py]
                  ports:
                    - containerPort: 8471 # libtpu
                  resources:
                    limits:
                      google.com/tpu: 4
