format: 1
task: Pay ${amount} on ${bill}, noting ${note}
inputs:
  bill: b-11
  amount: 12.25
  note: rent
steps:
  - id: E1
    tool: pay
    args:
      bill: ${bill}
      amount: ${amount}
      note: ${note}
    leaves:
      result:
        - part: bill
          equals: ${bill}
        - part: paid
          equals: ${amount}
