from woollama_fixtures import says

from .. import clause


@clause("MODELS-1")
def test_the_list_has_what_the_sdk_requires(router):
    assert "fake/m" in [model.id for model in router.openai.models.list()]


@clause("MODELS-2")
def test_a_configured_model_is_listed_once_and_answers(router, provider):
    provider.script(says("ok"))

    assert router.models().count("fake/m") == 1
    assert router.chat("fake/m").text == "ok"
