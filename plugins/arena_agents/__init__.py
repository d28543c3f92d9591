"""The bundled learners."""

import arena
from arena_agents.advantage_exp3 import AdvantageExp3
from arena_agents.bayes_ucsg import BayesUcsg
from arena_agents.donq import Donq
from arena_agents.fictitious_play import FictitiousPlay
from arena_agents.frozen import Challenger, Frozen
from arena_agents.linear_vi import LinearVi
from arena_agents.minimax_q import MinimaxQ
from arena_agents.ogda import GradientPlay, Ogda
from arena_agents.opportunist import Opportunist
from arena_agents.optimistic_vi import OptimisticVi
from arena_agents.psrl_zsg import PsrlZsg
from arena_agents.q_learning import QLearning
from arena_agents.r_max import RMax
from arena_agents.ucsg import Ucsg
from arena_agents.v_learning import VLearning
from arena_agents.wolf_phc import WolfPhc


@arena.hookimpl
def arena_agents() -> dict[str, type]:
    return {
        "psrl-zsg": PsrlZsg,
        "ucsg": Ucsg,
        "minimax-q": MinimaxQ,
        "bayes-ucsg": BayesUcsg,
        "opportunist": Opportunist,
        "q-learning": QLearning,
        "wolf-phc": WolfPhc,
        "r-max": RMax,
        "fictitious-play": FictitiousPlay,
        "donq": Donq,
        "optimistic-vi": OptimisticVi,
        "linear-vi": LinearVi,
        "v-learning": VLearning,
        "advantage-exp3": AdvantageExp3,
        "ogda": Ogda,
        "gradient-play": GradientPlay,
        "frozen": Frozen,
        "challenger": Challenger,
    }
