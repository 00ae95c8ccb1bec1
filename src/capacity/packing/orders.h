/* Looks for an order in which all pods can be bound. Each takes an empty trial, and leaves it empty unless it
 * has found a packing that the problem confirms. */
#pragma once

#include "capacity/packing/trial.h"

/* First fit, with the roles that have least room first, and then the other way round. */
bool bind_greedily(struct trial *trial, struct node_list nodes, struct budget *budget);

/* Tries every pod on every node in every order that could matter. Only small problems end within a budget. */
enum outcome bind_exhaustively(struct trial *trial, struct node_list nodes, struct budget *budget);
