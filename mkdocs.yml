site_name: tournament-env
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            filters: ["!^_"]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - First lessons:
      - first-agent.md
      - first-memory.md
      - first-env.md
  - The game:
      - rules.md
      - dragons.md
      - egg.md
      - lake.md
      - egg_lake_match.md
      - egg_lake_combined.md
      - maze.md
      - solitaire.md
      - memory.md
      - bots.md
  - Using it:
      - api.md
      - arena.md
      - scorecard.md
      - language-models.md
      - training.md
      - replays.md
      - play.md
      - data.md
      - libraries.md
      - limits.md
  - Results:
      - memory-lab.md
      - studies.md
      - general-agent.md
      - sabotage.md
      - perfect-play.md
      - speed.md
  - Looking things up:
      - glossary.md
      - reference.md
  - Working on it:
      - architecture.md
      - adding-a-game.md
exclude_docs: "*.py"
