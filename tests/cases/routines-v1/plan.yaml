format: 1
task: Pay the bills of ${who}, if its account is open
inputs:
  who: Alder
steps:
  - id: E1
    tool: find
    args:
      name: ${who}
  - id: E2
    tool: pick
    args:
      source: '#E1'
      where:
        name: ${who}
  - id: E3
    tool: account
    args:
      id: '#E2[id]'
    expect:
      part: state
      equals: open
  - id: E4
    tool: bills
    args:
      id: '#E2[id]'
  - id: E5
    tool: pay
    for_each: '#E4'
    args:
      bill: '#item[id]'
      amount: '#item[amount]'
      note: 'For ${who}, see #E3[file].pdf'
  - id: E6
    tool: send
    args:
      text: '#E4[0][amount]'
