repo:
  namespace: ergscope
  api: v2.0
