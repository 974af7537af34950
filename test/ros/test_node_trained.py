from test.ros.rig import Rig, picture
from test.training.trained import SHORTENED, trained
from tracker_ros.training.recipes import RECIPES


def test_the_weights_of_every_recipe_load_with_no_other_parameter():
    with Rig("trained", {"precision": "exact", "motion": False}) as rig:
        rig.connect()
        for tracker in sorted(RECIPES.keys() - SHORTENED.keys()):
            file, _ = trained(tracker)
            assert rig.set(weights=str(file)).successful
            rig.logs(f"changed to {tracker} on")
            rig.start()
            rig.send(picture(1))
            assert (rig.status["tracker"], rig.status["error"], len(rig.states)) == (tracker, "", 1)
            rig.stop()
