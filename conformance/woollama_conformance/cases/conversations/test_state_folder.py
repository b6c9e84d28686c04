"""Where the state goes when no variable of the router's own says so."""

from .. import clause, configured, each
from . import create, with_rest_store


@clause("SET-1")
@configured(with_rest_store)
@each("variable, below", xdg=("XDG_STATE_HOME", "woollama"), home=("HOME", ".local/state/woollama"))
def test_state_is_kept_in_the_usual_folder(target, variable, below):
    folder = target.mkdir("elsewhere")
    router = target.start(env={"WOOLLAMA_STATE_DIR": None, variable: str(folder)})

    create(router)

    holders = sorted({str(path.parent.relative_to(folder)) for path in folder.rglob("*") if path.is_file()})
    assert below in holders, "the conversation is kept in a file in the usual folder"
