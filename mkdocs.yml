site_name: tournament-env
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - The game:
      - rules.md
      - dragons.md
      - egg.md
      - lake.md
      - egg_lake_match.md
      - egg_lake_combined.md
      - maze.md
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
      - sabotage.md
      - perfect-play.md
      - speed.md
  - Working on it:
      - architecture.md
      - adding-a-game.md
exclude_docs: "*.py"
