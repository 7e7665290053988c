# Every key that a person could add.
format: 1
task: Tell ${from} about ${find}
inputs: {from: Ann, find: Cedar, urgent: true, copies: 2, most: 1000}
optional: [copies]
steps:
  - id: E5
    tool: find
    args: {name: '${find}'}
  - {id: E2, tool: pick, args: {source: '#E5', where: {}}}
  - id: E7
    tool: account
    args: {id: '#E2.id'}
    leaves:
      result: [{part: by.7, equals: ann}, {part: file, not_equals: '#E2[name]'}]
  - {id: E8, tool: pick, args: {source: '#E7[by]', key: '${find}'}}
  - {id: E9, tool: bills, args: {id: '#E2[id]'}, expect: {empty: false}}
  - id: E10
    tool: pay
    for_each: '#E9'
    args: {bill: '#item.id', amount: '#item[amount]', note: '#E7[by][7] and #E8 for #E7[file].txt'}
    expect: {part: paid, at_most: '${most}'}
  - id: E11
    tool: send
    for_each: ['${from}', '#E2[name]', '#!E1']
    args: {text: '#item: ${urgent} #E10[-1] $${}{x} #${}E5', urgent: '${urgent}', copies: '${copies}'}
