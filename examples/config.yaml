# The agent's settings, each at its default unless it is commented out. docs/configuration.md has all the keys.
# The agent takes a change up within seconds, and keeps the last good file if a new one is wrong.

# How much the node offers to batch pods.
colocation:
  # Services, the system and batch pods may together be promised this share of the node.
  cpuReclaimThresholdPercent: 60
  memoryReclaimThresholdPercent: 65
  # Charge each service what it uses. With maxUsageRequest, memory that it has requested is never lent out.
  memoryCalculatePolicy: usage

# When batch pods are slowed down, and when they are evicted.
resourceUsedThresholdWithBE:
  # Cut batch work when services are kept waiting. cfsQuota and cpuset are Koordinator's fixed budgets.
  cpuSuppressPolicy: adaptive
  # Evict batch pods when the node's memory use reaches this share.
  memoryEvictThresholdPercent: 70
  # When batch pods get under 30% of the CPU that they asked for, evict until the rest get 60%.
  #cpuEvictBESatisfactionLowerPercent: 30
  #cpuEvictBESatisfactionUpperPercent: 60

gleaner:
  # Use the best isolation that the kernel has. `gleaner node` says which that is.
  isolation: auto
  # From this share of memory, kill batch pods without waiting for the API server.
  #memoryKillPercent: 97
