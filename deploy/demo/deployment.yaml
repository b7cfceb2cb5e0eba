apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
    spec:
      # httpd ignores SIGTERM when it is process 1.
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: 127.0.0.1:5000/busybox:demo
          command:
            - sh
            - -c
            - echo "Hello from $HOSTNAME" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp
          ports:
            - containerPort: 8080
