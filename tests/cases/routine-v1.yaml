format: 1
task: Resize the server of ${customer} to ${size}
inputs:
  customer: Alder
  size: large
steps:
  - id: E1
    tool: find
    args:
      name: ${customer}
  - id: E2
    tool: pick
    args:
      source: '#E1'
      where:
        name: ${customer}
  - id: E3
    tool: resize
    args:
      server_id: '#E2[server][id]'
      size: ${size}
  - id: E4
    tool: server
    args:
      server_id: '#E2[server][id]'
    leaves:
      result:
        - part: size
          equals: ${size}
