project:
  type: website
  output-dir: _docs
  resources: [site.js]

format:
  html:
    theme: default
    html-math-method: mathml
    toc: true
    toc-depth: 4
    code-overflow: wrap
    grid: {body-width: 1000px, margin-width: 190px, gutter-width: 1em}
    css: styles.css
    include-after-body:
      text: <script src="/site.js"></script>

website:
  title: curriculum-fa
  search:
    collapse-after: 2  # Or one page's entries crowd out the next page
  page-navigation: true
  sidebar:
    style: floating
    collapse-level: 2
    contents:
      - index.ipynb
      - section: Course
        contents: lessons/*.ipynb
      - section: Guides
        contents:
          - guides/choosing.ipynb
          - guides/learners.ipynb
          - guides/other_trainers.ipynb
          - guides/scores.ipynb
          - guides/audit.ipynb
          - guides/noisy_labels.ipynb
          - guides/compare.ipynb
          - guides/command_line.ipynb
          - guides/language_models.ipynb
          - guides/your_own.ipynb
          - guides/limits.ipynb
      - section: Results
        contents:
          - guides/reproductions.ipynb
          - guides/speed.ipynb
      - guides/sources.ipynb
      # tools/reference.py moves the pages that define no public name to a last section, "Internal modules".
      - section: API
        contents:
          - api/overview.ipynb
          - section: Callbacks
            contents: [api/callbacks/*.ipynb]
          - section: Scoring
            contents: [api/scoring/*.ipynb]
          - section: Distributions and scores
            contents: [api/core/*.ipynb]
          - section: Label audit
            contents: [api/audit/*.ipynb]
          - section: Label noise
            contents: [api/noise/*.ipynb]
          - section: Data
            contents: [api/data/*.ipynb]
          - section: Loaders, models and learning rates
            contents: [api/*.ipynb]
          - section: Studies
            contents: [api/experiment/*.ipynb]
          - section: Language models
            contents: [api/text/*.ipynb]
          - section: Papers
            contents: [api/papers/*.ipynb]
          - section: Explainers
            contents: [api/explain/package.ipynb, api/explain/*.ipynb]
          - section: Command line
            contents: [api/cli/*.ipynb]
          - section: Bridge to fastai
            contents: [api/bridge/*.ipynb]
          - section: Utilities
            contents: [api/utils/*.ipynb]
