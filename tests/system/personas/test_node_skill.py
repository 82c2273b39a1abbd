import shutil
from pathlib import Path

from tests.persona.model import call, scripted_model
from tests.persona.rig import AGENT, agent, program, use, write


async def test_a_node_skill_runs(tmp_path):
    node = shutil.which("node")
    assert node, "node is missing. Install nodejs."
    skill = {"skill": {}, "runtime": {"type": "node", "entry": "index.js"}, "input": {"n": {"type": "number"}}}
    source = "const { input } = JSON.parse(require('fs').readFileSync(0));\n"
    source += "console.log(JSON.stringify({ result: input.n * 2 }));"
    write(tmp_path, {AGENT: agent(), "skills/double/skill.toml": skill, "skills/double/index.js": source})
    async with scripted_model() as model:
        words = [AGENT, "--skill", "double", "--base-url", f"{model.url}/v1"]
        async with program(tmp_path, *words, env={"PATH": str(Path(node).parent)}) as client:
            assert await use(client, model, call("skill_double", n=21)) == ["42"]
