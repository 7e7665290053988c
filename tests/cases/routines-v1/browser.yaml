format: 1
task: 'Resize ${server} to ${size}, and note: ${note}'
inputs:
  server: srv-104
  size: tiny
  note: asked by Ann
secrets:
  - token
uses:
  browser: http://127.0.0.1:41455/
starts: /
steps:
  - id: E1
    tool: navigate
    args:
      url: /?q=${server}
  - id: E2
    tool: click
    args:
      target: '"Edit" for "${server}"'
    leaves:
      page: /*/*
  - id: E3
    tool: select
    args:
      target: Size
      option: ${size}
    partial: true
  - id: E4
    tool: read
  - id: E5
    tool: pick
    args:
      source: '#E4'
      after: 'Confirmation code:'
  - id: E6
    tool: type_text
    args:
      target: Note
      text: '#E5 {{token}} ${note}'
  - id: E7
    tool: click
    args:
      target: Save
    commits: true
    leaves:
      page: /
