"""Stand-ins on loopback for every model, provider and address that the manual's examples name."""

import dataclasses
import re
import shutil
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import yaml

from blind_earth.atlas.folder import Atlas
from blind_earth.drawing import batching
from blind_earth.grid import Grid
from blind_earth.spec.providers import PROVIDERS
from blind_earth.spec.question import Question
from tests.support.batch_server import BatchServer
from tests.support.geographer import WORLD, knowing, paint_answers
from tests.support.hosted import KEY, openrouter_hosts
from tests.support.hub import Hub
from tests.support.painted import noise, paint_map, paint_values
from tests.support.programs import ROOT
from tests.support.server import Response, StandIn, refusal, replying
from tests.support.truths import raster_file

GLOBE = Grid.from_bbox(step=30)
TEXAS = Grid.from_bbox((-110, 24, -90, 38), step=2)
IN_TEXAS = Question(prompt="Is this in Texas, Yes or No? {coordinates}", labels=("Yes", "No"))
RAIN = Question(prompt="Rain? {coordinates}", range=(0, 12000), unit="mm")
BIOME = Question(prompt="Biome? {coordinates}", labels=("Desert", "Forest", "Tundra"))


class Web(BatchServer):
    """Every provider of a page, the site that it publishes, and its table at any CSV's address."""

    def __init__(self, page, table):
        tags = [{"name": tag, "digest": tag} for tag in re.findall(r"ollama:([\w.:-]+)", page)]
        pages = {"/api/tags": {"models": tags}}
        for model in re.findall(r"openrouter:([\w./-]+)", page):
            pages |= openrouter_hosts(model, ("host", 0.1, True))
        super().__init__(self._as_asked, pages=pages)
        self.table, self.labels = table, StandIn()
        self.numbers = replying(lambda request: 1000 + sum(request.prompt.encode()) % 997)

    def _as_asked(self, request):
        return (self.numbers if "the number" in request.prompt else self.labels)(request)

    def route(self, method, path, headers, raw):
        if path.startswith("/site/"):
            file = Path(path[1:])
            return Response(file.read_bytes()) if file.is_file() else refusal(404, "no such file")
        if path.endswith(".csv"):
            return Response(self.table.encode())
        return super().route(method, path, headers, raw)


def move_providers(monkeypatch, url):
    monkeypatch.setattr(batching, "FIRST_POLL", 0.001)
    for name, provider in PROVIDERS.items():
        if provider.url:
            monkeypatch.setitem(PROVIDERS, name, dataclasses.replace(provider, url=url))
        if provider.key:
            monkeypatch.setenv(provider.key, KEY)


def _save_adapter(model, folder):
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(model)
    get_peft_model(network, LoraConfig(r=2, target_modules=["q_proj"])).save_pretrained(folder)


@contextmanager
def hub_of(model, cache, monkeypatch):
    """It gives this model for any repository and revision."""
    from huggingface_hub import constants

    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        hub.hold(model)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        try:
            yield
        finally:
            hub.shutdown()


def furnish(folder, examples, local_model):
    """Make the maps and folders that some examples take for granted."""

    def atlas(path="atlas"):
        (folder / path / "maps").mkdir(parents=True, exist_ok=True)
        return Atlas(folder / path)

    def globe(name, path="atlas", seed=0):
        paint_map(atlas(path), name, noise(GLOBE, seed), GLOBE)

    def rain():
        paint_values(atlas(), "rain", RAIN, GLOBE, {"mean": 3000 * noise(GLOBE).ravel()})

    thirds = np.eye(3)[(3 * noise(GLOBE)).astype(int)].transpose(2, 0, 1)
    makers = {
        "data/experiments": lambda path: _copy_experiments(folder / path),
        "qwen-7b": lambda name: globe(name),
        "qwen-72b": lambda name: globe(name, seed=1),
        "in-texas": lambda name: paint_map(atlas(), name, noise(TEXAS), TEXAS, question=IN_TEXAS),
        "continents": lambda name: paint_answers(
            atlas(), name, knowing(WORLD, grid=GLOBE), WORLD, GLOBE
        ),
        "score rain": lambda _: rain(),
        'open_map("rain")': lambda _: rain(),
        "biomes": lambda name: paint_answers(atlas(), name, thirds, BIOME, GLOBE),
        "rain.tif": lambda path: raster_file(folder / path, 3000 * noise(GLOBE, 1)),
        "population.tif": lambda path: raster_file(folder / path, 1e6 * noise(GLOBE, 2)),
        "cover.tif": lambda path: raster_file(folder / path, 1 + 3 * noise(GLOBE, 3) // 1),
        "heights.csv": lambda path: (folder / path).write_text("lat,lon,metres\n5,5,-9\n5,15,700"),
        "../colleague/atlas": lambda path: globe("theirs", path),
        "checkpoints/step-4000": lambda path: shutil.copytree(local_model, folder / path),
        "lora": lambda path: _save_adapter(local_model, folder / path),
    }
    for name, make in makers.items():
        if name in examples:
            make(name)


def _copy_experiments(folder):
    """Each with its first and last model and question alone."""
    for file in shutil.copytree(ROOT / "data/experiments", folder).glob("*.yaml"):
        experiment = yaml.load(file.read_bytes(), yaml.BaseLoader)
        for entries in (experiment["models"], experiment.get("questions", [])):
            del entries[1:-1]
        file.write_text(yaml.safe_dump(experiment))


def refuse_other_addresses(monkeypatch):
    """Only ports on which this process listens can be reached. Returns what else was tried."""
    ours, tried = set(), []
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def refuse(address):
        tried.append(address)
        raise ConnectionRefusedError(f"An example tried to reach {address}.")

    def guarded_connect(self, address):
        if address not in ours:
            sockets = psutil.Process().net_connections()
            ours.update(tuple(one.laddr) for one in sockets if one.status == psutil.CONN_LISTEN)
        return connect(self, address) if address in ours else refuse(address)

    def guarded_look_up(host, *rest, **options):
        return look_up(host, *rest, **options) if host == "127.0.0.1" else refuse(host)

    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setattr(socket, "getaddrinfo", guarded_look_up)
    return tried
