site_name: vidmod
strict: true
use_directory_urls: false
theme:
  name: material
  font: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions: [pymdownx.superfences, pymdownx.highlight]
nav:
  - index.md
  - concepts.md
  - architecture.md
  - Guides:
      - guides/rights-catalogue.md
      - guides/live-streams.md
      - guides/sharing.md
      - guides/python.md
      - guides/operating.md
      - guides/cluster.md
      - guides/training.md
  - plugin-tutorial.md
  - Methods:
      - methods/copy-detection.md
      - methods/sampling.md
      - methods/first-look.md
      - methods/second-look.md
      - methods/svrtn.md
      - methods/pdq.md
      - methods/search.md
      - methods/ms-sl.md
      - methods/apivr.md
      - methods/coclr.md
  - Reference:
      - reference/cli.md
      - reference/results.md
      - reference/deployments.md
      - reference/components.md
      - reference/plugins.md
      - reference/api.md
      - reference/api-plugins.md
  - benchmarks.md
  - sizing.md
  - limits.md
  - terms.md
