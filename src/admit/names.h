/* The annotations of `gleaner admit`. docs/admit.md describes them. */
#pragma once

/* Users set these on a namespace or a workload, as annotations or as labels. */
#define FALLBACK_KEY "gleaner.dev/fallback"
#define MAX_WAIT_KEY "gleaner.dev/max-wait"
#define MAX_EVICTIONS_KEY "gleaner.dev/max-evictions"
/* On a pod: whether its owner makes another, at no cost, when it is deleted. */
#define REPLACEABLE_KEY "gleaner.dev/replaceable"

/* On a converted pod: ties it to the room that was claimed for it, before it had a name or a UID. */
#define CLAIM_KEY "gleaner.dev/claim"
/* On a converted pod that cannot be replaced: there was room for it, so later pods must leave it some. */
#define HAD_ROOM_KEY "gleaner.dev/had-room"
/* On a pod that keeps its ordinary requests: "Reason: message". */
#define UNCONVERTED_KEY "gleaner.dev/unconverted"
/* On a template: the keys that were copied to it from its workload, joined by commas. */
#define INHERITED_KEY "gleaner.dev/inherited"
