apiVersion: podvisor.example/v1
kind: Banner
metadata: {name: welcome, namespace: examples}
spec:
  text: Welcome aboard.
---
apiVersion: podvisor.example/v1
kind: Rota
metadata: {name: pager, namespace: examples}
spec:
  members: [storage, network, platform]
  announce: true
