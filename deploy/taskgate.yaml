# Make a key with: docker compose exec one taskgate keys create web --account acme
listen: 0.0.0.0:8787
store: ${STORE}
adminKey: ${TASKGATE_ADMIN_KEY}
retentionMs: 90d

providers:
  openai: { api: openai, url: https://api.openai.com/v1, key: "${OPENAI_API_KEY}" }

limits:
  task: { maxEstimatedCostUsd: 1 }
  account: { maxEstimatedCostUsd: 10, period: day }
