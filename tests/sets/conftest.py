from tests.cli.conftest import unshade as unshade
