# A web server on http://127.0.0.1:8088. It uses the host's network, so it needs no CNI.
apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  hostNetwork: true
  containers:
  - name: web
    image: busybox:1.37
    command:
    - sh
    - -c
    - |
      echo "Hello from $POD" >/www/index.html
      trap 'exit 0' TERM
      httpd -f -v -p 127.0.0.1:8088 -h /www &
      wait
    env:
    - name: POD
      valueFrom:
        fieldRef:
          fieldPath: metadata.name
    volumeMounts:
    - name: www
      mountPath: /www
  volumes:
  - name: www
    emptyDir: {}
