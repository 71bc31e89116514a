from contextlib import contextmanager
from unittest.mock import patch

from django.db import connection

from ledger import sql


@contextmanager
def statements():
    """The text of each statement run meanwhile. Django's own counters miss our plain SQL."""
    seen, run = [], sql.run

    def through_django(execute, statement, *rest):
        seen.append(statement)
        return execute(statement, *rest)

    def plain(statement, *rest):
        seen.append(statement)
        return run(statement, *rest)

    with connection.execute_wrapper(through_django), patch.object(sql, "run", plain):
        yield seen
