from woollama_fixtures import says

from .. import clause


@clause("MODELS-1")
def test_the_list_has_what_the_sdk_requires(router):
    with router.sdk() as sdk:
        listed = sdk.models.list()

    assert router.model() in [model.id for model in listed], "the configured model is listed"


@clause("MODELS-2")
def test_a_configured_model_is_listed_once_and_answers(router, provider):
    provider.script(says("ok"))

    assert router.models().count(router.model()) == 1, "the configured model is listed once"
    assert router.chat(router.model()).text == "ok", "the client gets the model's text"
