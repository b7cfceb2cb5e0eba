apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: slots
handler: slots
scheduling:
  nodeSelector:
    podvisor.example/slots: "true"
---
apiVersion: v1
kind: Pod
metadata:
  name: slotted
spec:
  runtimeClassName: slots
  restartPolicy: Never
  containers:
    - name: main
      image: busybox
      command: [sh, -c, "echo I have slot $SLOT"]
      resources:
        limits:
          podvisor.example/slots: 1
