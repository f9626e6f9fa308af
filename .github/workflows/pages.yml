# Publishes the site. It needs one setting: under Settings, Pages, set Source to "GitHub Actions".
# The links to Colab and to the source take the repository's name from GITHUB_REPOSITORY.
name: Pages
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
concurrency: pages
jobs:
  pages:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: quarto-dev/quarto-actions/setup@v2
      - run: make docs
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _docs
      - id: deploy
        uses: actions/deploy-pages@v5
  # Colab opens a notebook from a branch, and does not tell it which repository to install the library from.
  colab:
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install nbformat
      - name: Replace the branch `colab` with lessons that install from this repository
        run: |
          python tools/lessons.py "$GITHUB_REPOSITORY"
          git checkout --orphan colab
          git reset --quiet
          git add nbs/lessons
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --message "Lessons for Colab, from $GITHUB_SHA"
          git push --force origin colab
