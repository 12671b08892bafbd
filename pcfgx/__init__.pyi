from pcfgx.errors import ArgumentTypeError as ArgumentTypeError
from pcfgx.errors import FileError as FileError
from pcfgx.errors import FormatError as FormatError
from pcfgx.errors import ModelError as ModelError
from pcfgx.errors import NoParseError as NoParseError
from pcfgx.errors import OptionError as OptionError
from pcfgx.errors import PcfgxError as PcfgxError
from pcfgx.errors import PcfgxWarning as PcfgxWarning
from pcfgx.errors import ScoreError as ScoreError
from pcfgx.grammar.grammar import Grammar as Grammar
from pcfgx.grammar.grammar import Rule as Rule
from pcfgx.grammar.grammar import Terminal as Terminal
from pcfgx.models.kinds import train as train
from pcfgx.models.loading import load as load
from pcfgx.parsing.parser import Parser as Parser
from pcfgx.parsing.result import Parse as Parse
from pcfgx.scoring.comparison import Comparison as Comparison
from pcfgx.scoring.comparison import compare as compare
from pcfgx.scoring.report import Score as Score
from pcfgx.scoring.safe import score as score
from pcfgx.transforms.binarize import binarize as binarize
from pcfgx.transforms.binarize import debinarize as debinarize
from pcfgx.trees.tree import Tree as Tree
from pcfgx.trees.treebank import clean as clean
from pcfgx.trees.treebank import read_treebank as read_treebank
from pcfgx.trees.treebank import read_trees as read_trees

__version__: str
