"""Ordinary uses of three libraries. Each function does its setup, and gives what is timed."""

from collections.abc import Callable

Call = Callable[[], object]

_TEMPLATE = """{% macro cell(x) %}<td>{{ x|e|upper }}</td>{% endmacro %}
<h1>{{ title|title }}</h1>{% for row in rows %}<tr class="{{ loop.cycle('a', 'b') }}">
{% for x in row if x %}{{ cell(x) }}{% endfor %}</tr>{% else %}Nothing{% endfor %}"""
_DOCUMENT = """# Title

Some *emphasis*, **more**, `code` and a [link](https://example.org "title") in a paragraph
of two lines.

- one
- two, with _another_

> A quote & its end.

"""


def jinja2_compile() -> Call:
    import jinja2

    environment = jinja2.Environment()
    return lambda: environment.from_string(_TEMPLATE)


def jinja2_render() -> Call:
    import jinja2

    environment = jinja2.Environment(loader=jinja2.DictLoader({"table": _TEMPLATE}), autoescape=True)
    rows = [[f"<{row}.{column}>" for column in range(5)] for row in range(40)]
    return lambda: environment.get_template("table").render(title="a table", rows=rows)


def markdown_it_render() -> Call:
    import markdown_it

    parser = markdown_it.MarkdownIt()
    return lambda: parser.render(_DOCUMENT * 3)


def networkx_paths() -> Call:
    import networkx

    graph = networkx.gnm_random_graph(300, 1200, seed=1)
    return lambda: networkx.single_source_dijkstra(graph, 0)


def networkx_components() -> Call:
    import networkx

    return lambda: list(networkx.connected_components(networkx.Graph((n, n + 1) for n in range(0, 600, 2))))


def networkx_clustering() -> Call:
    import networkx

    graph = networkx.gnm_random_graph(100, 400, seed=1)
    return lambda: networkx.average_clustering(graph)
