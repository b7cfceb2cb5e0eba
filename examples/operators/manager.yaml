apiVersion: podvisor/v1
kind: Manager
name: examples
namespace: examples
leaderElection: true
maxWorkers: 8
controllers:
  - name: banner
    program: ./banner
    manages: {apiVersion: podvisor.example/v1, kind: Banner, namespace: examples}
    config:
      directory: /tmp/banners
  - name: rota
    program: ./rota
    manages: {apiVersion: podvisor.example/v1, kind: Rota, namespace: examples}
    owns:
      - {apiVersion: v1, kind: ConfigMap, namespace: examples}
      - {apiVersion: podvisor.example/v1, kind: Banner, namespace: examples}
