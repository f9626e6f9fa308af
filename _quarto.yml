project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default
    html-math-method: mathml
    toc: true
  commonmark: default

website:
  title: curriculum-fa
  search: true
  sidebar:
    style: floating
    contents:
      - index.ipynb
      - section: Guides
        contents: guides/*.ipynb
      - section: API
        contents: api/**/*.ipynb
