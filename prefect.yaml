# `make serve` deploys these. For a server of your own, see docs/deployments.md.
# With no pull steps, runs work in the folder where `prefect deploy` ran.
name: blind-earth

definitions:
  common: &common
    work_pool: {name: blind-earth}
    concurrency_limit: {limit: 1, collision_strategy: ENQUEUE}

deployments:
  - <<: *common
    name: daily
    description: Draws what the atlas lacks, then refreshes its scores and views.
    entrypoint: blind_earth_flows.drawing.keep_current
    parameters: {experiment_file: data/experiments/living-atlas.yaml}
    schedules: [{cron: "0 3 * * *", timezone: UTC, slug: daily}]

  - <<: *common
    name: weekly
    description: Draws a fresh edition, and compares it with the one before.
    entrypoint: blind_earth_flows.drawing.watch_for_drift
    parameters: {experiment_file: data/experiments/living-atlas.yaml}
    schedules: [{cron: "0 15 * * 1", timezone: UTC, slug: weekly}]

  - <<: *common
    name: by-hand
    entrypoint: blind_earth_flows.drawing.draw

  - <<: *common
    name: by-hand
    entrypoint: blind_earth_flows.reporting.score

  - <<: *common
    name: by-hand
    entrypoint: blind_earth_flows.reporting.report
