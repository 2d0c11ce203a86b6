"""Control dependence between goals. Needs networkx, so only the supervisor imports it."""

from __future__ import annotations

from collections import defaultdict

import networkx as nx

from .goals import BRANCH, ENTRY, EXIT, Flow, Goals


def controllers(goals: Goals) -> list[list[int]]:
    """Per goal, the BRANCH goals that it is control dependent on; any one of them suffices.

    The list is empty for an except clause and for whatever runs whenever its function does.
    """
    found: dict[int, list[int]] = {}
    for flow in goals.flow:
        found.update(_in_body(flow, goals))
    result: list[list[int]] = []
    for index, goal in enumerate(goals.items):
        if goal.kind != BRANCH and index in found:
            result.append(found[index])
        else:
            # An outcome, an operand or a lambda needs what its statement needs.
            earlier = goals.after[index]
            result.append(list(result[earlier[0]]) if earlier else [])
    return result


def _in_body(flow: Flow, goals: Goals) -> dict[int, list[int]]:
    graph = nx.DiGraph([*flow.edges, (ENTRY, EXIT)])
    order = list(nx.dfs_postorder_nodes(graph, ENTRY))[::-1]
    rank = {node: position for position, node in enumerate(order)}
    post_dominator = nx.immediate_dominators(graph.reverse(copy=False), EXIT)

    # Ferrante, Ottenstein and Warren: an edge controls the nodes on the way up the post-dominator
    # tree from its head to its tail's parent.
    edges_over: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for tail, head in graph.edges:
        if tail not in rank or tail not in post_dominator:
            continue
        node = head
        while node != post_dominator[tail] and node != EXIT and node in post_dominator:
            # A branch later in a loop cannot be what first leads to an earlier statement.
            if rank[tail] < rank[node]:
                edges_over[node].append((tail, head))
            node = post_dominator[node]

    handlers = set(flow.handlers)
    found: dict[int, list[int]] = {ENTRY: []}
    for node in order:
        if node < 0 or node in handlers:
            found[node] = []
            continue
        edges = edges_over[node]
        # An exception is the way in only where there is no other.
        edges = [edge for edge in edges if edge[1] not in handlers] or edges
        # `try` and `while True` fork without a BRANCH goal, and pass on their own controllers.
        options = [
            [head] if head >= 0 and goals.items[head].kind == BRANCH else found[tail]
            for tail, head in edges
        ]
        found[node] = sorted({goal for ids in options for goal in ids}) if all(options) else []
    return found
