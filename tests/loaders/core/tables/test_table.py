import pyarrow as pa

from speechshards.loaders.core.tables import Table


def test_a_query_gets_the_memory_that_it_needs_and_gives_it_back():
    def limit():
        return list(table.select("SELECT current_setting('memory_limit') AS size").values())

    table = Table([pa.table({"n": [1]})])
    before = limit()
    found = table.select("SELECT median(range) AS n, current_setting('memory_limit') AS size FROM range(20000001)")
    ((median, during),) = found.values()
    assert median == 10_000_000
    assert [(during,)] != before == limit()
