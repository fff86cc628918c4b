import pytest

from tests.support.connected_model import ConnectedModel


@pytest.fixture
async def dial():
    lines = []

    def dial(*script, **options):
        lines.append(ConnectedModel(*script, **options))
        return lines[-1]

    yield dial
    for line in lines:
        await line.close()
