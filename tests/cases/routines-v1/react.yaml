format: 1
task: Help ${who}
inputs:
  who: Alder
  copies: 4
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
    tool: bills
    args:
      id: '#E2[id]'
  - id: E4
    tool: open_ticket
    args:
      name: ${who}
  - id: E5
    tool: pick
    args:
      source: '#E4'
      line: ${who}
      after: ', code:'
      before: '.'
  - id: E6
    tool: send
    args:
      text: "See #E5, ${who}: $${}{x} #${}E1 {y} \"q\" 'r' \\ \n end"
      copies: ${copies}
