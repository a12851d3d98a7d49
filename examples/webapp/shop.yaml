apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: example.com/shop:1
  replicas: 2
  secret: shop-keys
  settings:
    GREETING: hello
