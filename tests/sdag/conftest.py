import pytest

import jumar
from jumar.adapters.scripted import ScriptedModel
from tests.sdag import world


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return str(world.write_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture
def pool():
    return {"experts": {name: ScriptedModel(world.script(name)) for name in world.EXPERTS}}


@pytest.fixture(scope="session")
def router(tmp_path_factory, encoder):
    out = tmp_path_factory.mktemp("router")
    return jumar.sdag_train(world.questions(400), labels=world.labels(400), encoder=encoder, epochs=60, out=out)


@pytest.fixture(scope="session")
def profile(tmp_path_factory, router):
    experts = {name: ScriptedModel(world.script(name)) for name in world.EXPERTS}
    out = tmp_path_factory.mktemp("profile")
    return jumar.experts_profile(world.questions(400), pool={"experts": experts}, router=router.out, out=out)
