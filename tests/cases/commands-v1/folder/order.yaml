format: 1
task: Order ${product}
inputs:
  product: rug
uses:
  tools:
    - shop.py
steps:
  - id: E1
    tool: order
    args:
      product: ${product}
