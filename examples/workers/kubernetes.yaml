# Every five minutes, a pod that works until no job is left. The image is built on the Dockerfile's `worker` target.
# It gets the jobs of what CI measures with `testbed: gpu`.
# kubectl create secret generic paceline-worker --from-literal=token=TOKEN
apiVersion: batch/v1
kind: CronJob
metadata:
  name: paceline-worker
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          # Pods do not see each other's locks. Keep everything else off these nodes with a taint.
          nodeSelector:
            dedicated: benchmarks
          tolerations:
            - {key: dedicated, value: benchmarks, effect: NoSchedule}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: worker
              image: registry.example.org/myproject-worker:latest
              # The limit lies below the container's own, so that a benchmark fails and not the pod.
              command: [paceline, worker, benchmarks, --testbed=gpu, --until-idle, --memory-limit=28]
              env:
                - {name: PACELINE_URL, value: "https://paceline.example.org"}
                - {name: PACELINE_PROJECT, value: myproject}
                - {name: PACELINE_REPO, value: "https://git.example.org/team/myproject.git"}
                - name: PACELINE_TOKEN
                  valueFrom:
                    secretKeyRef: {name: paceline-worker, key: token}
              resources:
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: 1}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
