"""Materials, and the finishes from which their colour, gloss, bumps and patterns are sampled."""

from dataclasses import dataclass, field, replace

from unshade_training.rendering import patterns
from unshade_training.rendering.geometry import Array, Rng, Span, sample_log_uniform
from unshade_training.rendering.palette import sample_colour
from unshade_training.rendering.patterns import Pattern

PHOTO = "photo"
TextureSource = Pattern | tuple[str, ...] | str | None
"""A procedural pattern, name prefixes of colour maps, PHOTO for a print, or None for plain."""


@dataclass(frozen=True, eq=False)
class Material:
    """Light bounces off the uniform `colour`; a pattern is multiplied in after tracing.

    Attributes:
        finish: The key of FINISHES to repaint it from, or None if it keeps its colour.
        colour: Linear RGB albedo.
        gloss: A factor on a dielectric's Fresnel reflectance; 0 is matte.
        roughness: GGX alpha.
        texture: Its own (H, W, 3) uint8 sRGB albedo map, which repainting leaves alone.
        emission: Shading added in each light group.
        is_metal: Whether its reflection is tinted by its albedo.
        bump_slope: The standard deviation of the slope of its bump map.
        bump_size: The width of one bump, in metres.
        uv_scale: A factor on its texture coordinates; above 1, patterns are finer.
    """

    finish: str | None
    colour: Array
    gloss: float = 0.0
    roughness: float = 0.2
    texture: Array | None = None
    emission: tuple[float, float, float] = (0.0, 0.0, 0.0)
    is_metal: bool = False
    bump_slope: float = 0.0
    bump_size: float = 0.02
    uv_scale: float = 1.0


@dataclass(frozen=True)
class Finish:
    """A distribution of materials. `textures` maps each source to its relative weight."""

    palette: str
    gloss_probability: float
    textures: dict[TextureSource, float] = field(default_factory=lambda: {None: 1})
    repeat_metres: Span = (0.7, 2.2)
    bump_probability: float = 0.0
    max_bump_slope: float = 0.15


_WOODS = ("Wood0", "Wood_", "Bamboo", "Chipboard")
_STONES = ("Marble", "Granite", "Onyx", "Travertine", "Terrazzo", "Concrete")
_CLOTHS = ("Fabric", "Carpet", "Wallpaper", "Leather")
_PAVINGS = ("Asphalt", "Concrete", "Paving", "Ground", "Gravel", "Road", "Rock", "Brick")
_FACADES = ("Concrete", "Plaster", "PaintedPlaster", "WoodSiding", "Planks")
_ANY_COLOUR_MAP = ("",)
_PRINTS: dict[TextureSource, float] = {
    patterns.create_stripes: 1,
    patterns.create_blotches: 1.5,
    patterns.create_motif: 1,
    patterns.create_artwork: 0.7,
}
_PAINTINGS: dict[TextureSource, float] = {
    patterns.create_painting: 1,
    patterns.create_brush_strokes: 1.5,
    patterns.create_artwork: 0.8,
}
_SPECKLE, _MOTTLE, _TILES = patterns.create_speckle, patterns.create_mottle, patterns.create_tiles

# Views and the texture bank store indices into this table: add new finishes at its end.
# PHOTO is only for small surfaces. A photo that filled a view would label its shading as albedo.
FINISHES = {
    "ceiling": Finish("ceiling", 0, {None: 20, ("OfficeCeiling", "Plaster"): 1}),
    "wall": Finish(
        "wall",
        0.06,
        _PRINTS | {None: 30, _TILES: 1, ("Brick", "Plaster"): 1},
        (0.7, 2.2),
        0.1,
        0.08,
    ),
    "dark_wall": Finish("dark_wall", 0.08, {None: 12, _MOTTLE: 0.5, ("Brick", "Concrete"): 1}),
    "wallpaper": Finish("wall", 0, _PRINTS | {patterns.create_motif: 5}),
    "paint": Finish("white", 0.5),
    "plastic": Finish("any", 0.6, bump_probability=0.08),
    "metal": Finish("metal", 1, {None: 5, _MOTTLE: 1}, (0.4, 1.2), 0.25, 0.06),
    "wood": Finish("wood", 0.6, {None: 0.2, patterns.create_wood_grain: 1, _WOODS: 1.8}),
    "boards": Finish(
        "wood", 0.8, {patterns.create_planks: 1, ("WoodFloor", "Planks"): 1.2}, (1.3, 3), 0.3, 0.025
    ),
    "tiles": Finish("stone", 0.75, {_TILES: 2, ("Tiles",): 1.3}, (1.1, 2.5), 0.3, 0.03),
    "stone": Finish("stone", 0.7, {None: 1, _SPECKLE: 1, _MOTTLE: 0.4, _STONES: 1.8}),
    "carpet": Finish("fabric", 0, _PRINTS | {None: 1, _SPECKLE: 6, _CLOTHS: 3}, (0.7, 2.2)),
    "rug": Finish("fabric", 0, _PRINTS | {_SPECKLE: 1, patterns.create_painting: 0.5}),
    "fabric": Finish(
        "fabric", 0.1, _PRINTS | {None: 5, _SPECKLE: 1, _CLOTHS: 2}, (0.5, 1.6), 0.25, 0.15
    ),
    "picture": Finish("any", 0.3, _PAINTINGS | {PHOTO: 2.5}, (0.5, 1.1)),
    "label": Finish(
        "any",
        0.45,
        _PRINTS | {None: 0.7, patterns.create_artwork: 2.5, patterns.create_text: 1.5, PHOTO: 1},
        (0.25, 0.8),
    ),
    "decorated": Finish(
        "glaze",
        0.3,
        _PRINTS
        | _PAINTINGS
        | {None: 1.2, patterns.create_blotches: 2, patterns.create_artwork: 6, _ANY_COLOUR_MAP: 1},
        (0.5, 1.6),
        0.2,
    ),
    "ground": Finish("ground", 0.04, {_PAVINGS: 7, _MOTTLE: 1, _TILES: 1}, (1, 3.5), 0.15, 0.15),
    "soil": Finish(
        "soil",
        0,
        {("Grass", "Moss"): 3, ("Ground", "Gravel", "Rock", "Snow"): 3, _MOTTLE: 1},
        (1, 3),
        0.3,
        0.2,
    ),
    "rock": Finish("ground", 0.05, {("Rock", "Bark"): 3, _MOTTLE: 1}, (0.7, 2.5), 0.9, 0.4),
    "leaf": Finish("leaf", 0.3, {None: 1, _MOTTLE: 2}),
    "fruit": Finish("fruit", 0.85, {None: 1, _MOTTLE: 2}, (0.4, 1), 0.4, 0.1),
    "skin": Finish("skin", 0.8, {patterns.create_skin: 1}, (0.7, 1.5), 0.3, 0.06),
    "facade": Finish("wall", 0.03, {None: 2, ("Brick",): 3, _FACADES: 3}, (1.5, 4), 0.1),
    "paper": Finish(
        "white", 0.15, {None: 1, patterns.create_text: 3, patterns.create_artwork: 1.5}, (0.8, 2)
    ),
    "canvas": Finish(
        "fabric", 0.15, _PAINTINGS | {patterns.create_blotches: 0.3, _ANY_COLOUR_MAP: 2}, (1, 2)
    ),
}
FINISH_INDICES = {name: index for index, name in enumerate(FINISHES)}


def sample_material(rng: Rng, *finish_names: str) -> Material:
    """Sample a material from one of the named finishes, each equally likely."""
    name = str(rng.choice(finish_names))
    finish = FINISHES[name]
    is_glossy, is_bumpy = rng.random(2) < [finish.gloss_probability, finish.bump_probability]
    return Material(
        name,
        sample_colour(rng, finish.palette),
        gloss=rng.uniform(0.6, 1.4) * is_glossy,
        roughness=sample_log_uniform(rng, 0.05, 0.4),
        is_metal=name == "metal",
        bump_slope=rng.uniform(0.3, 1) * finish.max_bump_slope * is_bumpy,
        bump_size=sample_log_uniform(rng, 0.025, 0.12),
    )


def make_glossy(rng: Rng, material: Material) -> Material:
    """Return `material` with a clear coat that shows distinct highlights."""
    roughness = sample_log_uniform(rng, 0.045, 0.16)
    return replace(material, gloss=rng.uniform(1.1, 2.6), roughness=roughness)
