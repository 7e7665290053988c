# Planning against ReAct, twice: once with ReAct starved, and once on equal terms.
#
#   planloop bench shop --arms examples/study/arms.yaml --allow-unequal --model MODEL
#
# Without the starved arm, the others are equal and need no --allow-unequal.

reading_window: 6000
budget: {llm_calls: 20}

arms:
  react-starved:
    strategy: react
    reading_window: 400
    budget: {llm_calls: 3}
  react-matched:
    strategy: react
  plan-context:
    strategy: auto
    grounder: context
  plan-overlap:
    strategy: auto
    grounder: overlap
