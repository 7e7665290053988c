name: stockroom
tools: stockroom.py
tasks:
  - id: count
    task: How many units of the {product} are left?
    must_include: "{units}"
    instances:
      - {product: lamp, units: 12}
      - {product: kettle, units: 3}
  - id: restock
    task: Restock the {product} with {count} more units.
    check: stockroom.py:has_total
    instances:
      - {product: kettle, count: 5, total: 8}
      - {product: toaster, count: 10, total: 17}
  - id: unknown
    task: Who made the lamp?
    answer: N/A
