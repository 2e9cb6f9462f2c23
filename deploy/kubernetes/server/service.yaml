apiVersion: v1
kind: Service
metadata:
  name: flamekeep
spec:
  ports:
    - { name: http, port: 4040, targetPort: http }
