site_name: planloop
site_description: A runtime for LLM agents that calls the model only when it must.
site_dir: build/site
strict: true
use_directory_urls: false # so that the built site also opens from a folder

theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another host; Pygments does the work
  navigation_depth: 3
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            docstring_section_style: list
            filters: ["!^_"]

nav:
  - Home: index.md
  - tutorial.md
  - Build an agent:
      - agents.md
      - tools.md
      - programs.md
      - models.md
      - tuning.md
      - strategies.md
      - custom-agents.md
  - Operate it:
      - resuming.md
      - serving.md
      - costs.md
      - debugging.md
      - viewer.md
      - replay.md
      - export.md
  - Connect it:
      - documents.md
      - browser.md
      - grounding.md
      - web.md
      - mcp.md
      - memory.md
  - Ready-made jobs:
      - routines.md
      - ui-test.md
      - fix.md
      - research.md
  - Compare:
      - bench.md
      - bench-suites.md
      - bench-reports.md
      - performance.md
  - Reference:
      - API:
          - api/planloop.md
          - api/toolsets.md
          - api/jobs.md
          - api/bench.md
          - api/testing.md
      - commands.md
      - traces.md
      - glossary.md
      - architecture.md
