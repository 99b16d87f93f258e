"""Edits for `edited_copies.py --edits held-back`, which explains their form.

No shipped weights or thresholds have seen these kinds of edit. Do not add them to
`vidmod_plugins.kit.edits`, and do not read on if you train or tune a detector.
"""

import math
from collections.abc import Callable, Mapping, Sequence


def backwards(frames: int, _: float) -> list[Sequence[int]]:
    return [range(frames)[::-1]]


def boomerang(frames: int, strength: float) -> list[Sequence[int]]:
    """The start plays forwards and backwards in turn, at twice its speed."""
    there = range(0, min(frames, round(60 * strength)), 2)
    return [there, there[::-1]] * 2


def speed_curve(frames: int, strength: float) -> list[Sequence[int]]:
    """The speed swings smoothly between a rush and slow motion."""
    shown: list[int] = []
    place = 0.0
    while place < frames:
        shown.append(int(place))
        place += (3 * strength) ** math.cos(4 * math.pi * place / frames)
    return [shown]


def freeze_frames(frames: int, strength: float) -> list[Sequence[int]]:
    """The video stops twice, as it does for a commentator."""
    stops = frames // 3, frames * 3 // 4
    return [sorted([*range(frames), *stops * round(30 * strength)])]


def jump_cuts(frames: int, strength: float) -> list[Sequence[int]]:
    """Short pieces are left out all the way through, as when pauses are removed."""
    kept, dropped = round(32 / strength), round(14 * strength)
    return [range(frames)[start : start + kept] for start in range(0, frames, kept + dropped)]


def still(size: str, level: str, depth: str = "gray") -> str:
    """A source of one grey frame, whose pixels an expression gives."""
    return f"color=s={size}:r={{fps}},trim=end_frame=1,format={depth},geq='{level}'"


def remapped(across: str, down: str) -> str:
    """A filter that takes each pixel from a fixed place. The map of places is made once."""
    x = still("{w}x{h}", f"clip({across},0,W-1)", "gray16")
    y = still("{w}x{h}", f"clip({down},0,H-1)", "gray16")
    return f"format=yuv444p[picture];{x}[x];{y}[y];[picture][x][y]remap"


def painted(colour: str, opacity: str) -> str:
    """A filter that lays a colour over the picture, through a grey source the size of it."""
    return (
        f"null[picture];{opacity}[mask];color={colour}:s={{w}}x{{h}}:r={{fps}}[paint];"
        f"[paint][mask]alphamerge[layer];[picture][layer]overlay=shortest=1"
    )


def filling(width: int, height: int) -> str:
    return f"scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height}"


def zoom_averaged(percent: int) -> str:
    """A filter that averages the picture with an enlargement of itself."""
    near, far, grown = (f"[{label}_{percent}_]" for label in ("near", "far", "grown"))
    zoom = f"(1+{{k}}*{percent / 100})"
    return (
        f"split{near}{far};{near}scale=iw*{zoom}:ih*{zoom}:flags=bilinear,"
        f"crop={{w}}:{{h}},setsar=1{grown};{far}{grown}blend=all_mode=average"
    )


_ENDLESS = "loop=-1:1,setpts=N/{fps}/TB"
_LENS = "if(lt(hypot(X-W*0.5*{k},Y-H*0.45),min(W,H)*0.3),2,1)"
_SHARD = "floor(atan2(Y-H*0.4,X-W*0.55)*1.6)*7+floor(log(20+hypot(X-W*0.55,Y-H*0.4))*1.3)*3"
_SIDE = "clip(ih/2,iw/2,iw*0.8)"  # The halves of a tall picture overlap.
_FLIP = "clip(mod(in/{fps}*{k},2.5)-1.5,0,1)*PI"  # A rest, and then half a turn.
_HALF_WIDTH = f"W/2*max(0.05,abs(cos({_FLIP})))"
_LEAN = f"H*0.2*sin({_FLIP})*sgn(cos({_FLIP}))"

TIME = {
    edit.__name__: edit for edit in (backwards, boomerang, speed_curve, freeze_frames, jump_cuts)
}
MOTION = {
    "motion_tile": remapped(
        "W-abs(W-abs(W/2+(X-W/2)*(1+0.5*{k})))", "H-abs(H-abs(H/2+(Y-H/2)*(1+0.5*{k})))"
    ),
    "film_roll": "drawbox=h=ih*0.04:c=black:t=fill,scroll=vertical=0.02*{k}",
    "card_flip": "drawbox=c=black:t=2,perspective=sense=destination:eval=frame"
    f":x0='W/2-{_HALF_WIDTH}':y0='{_LEAN}':x1='W/2+{_HALF_WIDTH}':y1='-{_LEAN}'"
    f":x2='W/2-{_HALF_WIDTH}':y2='H-{_LEAN}':x3='W/2+{_HALF_WIDTH}':y3='H+{_LEAN}'",
    "broken_mirror": remapped(
        f"X+W*0.04*{{k}}*sin(({_SHARD})*12.9)", f"Y+H*0.04*{{k}}*sin(({_SHARD})*78.2)"
    ),
    "magnifier": remapped(f"W*0.5*{{k}}+(X-W*0.5*{{k}})/{_LENS}", f"H*0.45+(Y-H*0.45)/{_LENS}"),
}
LOOKS = {
    "zoom_blur": ",".join(zoom_averaged(percent) for percent in (2, 3, 6)),
    "sparkle": "split[picture][twin];[twin]format=gray,split[sharp][soft];"
    "[soft]avgblur=4[around];[sharp][around]blend=all_mode=subtract,"
    "lut=c0='255*gt(val,55/{k})'[peaks];"
    + still("{w}x{h}", "255*gt(random(0),0.97)")
    + f",{_ENDLESS},scroll=0.003:0.002[chosen];"
    "[peaks][chosen]blend=all_mode=darken:shortest=1,dilation,split[wide][tall];"
    "[wide]gblur=sigma=7:sigmaV=0.01[arms];[tall]gblur=sigma=0.01:sigmaV=7[legs];"
    "[arms][legs]blend=all_mode=addition,lut=c0='min(255,val*6)'[mask];"
    "color=white:s={w}x{h}:r={fps}[paint];[paint][mask]alphamerge[layer];"
    "[picture][layer]overlay=shortest=1",
    "sunset_gradient": "null[picture];color=s=32x32:r={fps},trim=end_frame=1,format=gbrap,"
    "geq=r='110+145*min(1,2*Y/H)':g='30+170*pow(Y/H,2)':b='230-200*Y/H':a='110*{k}',"
    "scale={w}:{h}[layer];[picture][layer]overlay",
    "before_and_after": "split[plain][twin];"
    "[twin]eq=contrast=1.4:saturation=1.8:gamma=0.9,unsharp[after];"
    "[plain]eq=contrast=0.65:saturation=0.4[before];"
    "color=s=240x2:r={fps},format=gray,geq='255*lt(X/W,0.5+0.4*sin(T*{k}))',"
    "scale={w}:{h}:flags=neighbor[mask];[after][mask]alphamerge[side];"
    "[before][side]overlay=shortest=1[both];color=white:s=4x{h}:r={fps}[line];"
    "[both][line]overlay=x='W*(0.5+0.4*sin(t*{k}))-2':shortest=1",
}
OVERLAYS = {
    "rain": painted(
        "0xe0e8f0",
        still("{w}x{h}", "255*gt(random(0),1-0.007*{k})")
        + f",gblur=sigma=0.5:sigmaV=6,lut=c0='min(200,val*12)',{_ENDLESS},scroll=0.004:-0.11",
    ),
    "smoke": painted(
        "0xd8d8d8",
        still("10x6", "255*min(0.85,{k}*pow(random(0),1.5))")
        + f",scale={{w}}:{{h}},split[left][twin];[twin]hflip[right];[left][right]hstack,"
        f"{_ENDLESS},scroll=0.004,crop={{w}}:{{h}}:0:0",
    ),
    "sound_bars": painted(
        "0x40ffe0",
        "color=s=96x48:r={fps},format=gray,geq='st(0,floor(X/3));230*gt(mod(X,3),0)"
        "*lt(abs(Y/H-0.68),0.02+0.22*{k}*abs(sin(ld(0)*1.7+T*7)*sin(ld(0)*0.31-T*3)))',"
        "scale={w}:{h}:flags=neighbor",
    ),
}
LAYOUTS = {
    "stacked_halves": "split[left][right];"
    f"[left]crop='{_SIDE}':ih:0:0,{filling(360, 320)}[top];"
    f"[right]crop='{_SIDE}':ih:iw-ow:0,{filling(360, 320)}[bottom];[top][bottom]vstack,setsar=1",
    "detail_above": "split[part][whole];"
    f"[part]crop=iw*0.35*{{k}}:ih*0.35*{{k}}:(iw-ow)/2:ih*0.15,{filling(360, 280)}[top];"
    f"[whole]{filling(360, 360)}[bottom];[top][bottom]vstack,setsar=1",
    "nested_frames": "split=3[outer][middle][inner];"
    "[middle]scale=iw*(1-0.22*{k}):-2[smaller];[inner]scale=iw*(1-0.42*{k}):-2[smallest];"
    "[outer][smaller]overlay=(W-w)/2:(H-h)/2[two];[two][smallest]overlay=(W-w)/2:(H-h)/2",
}
# Layouts come last, because they may change the picture's size.
FAMILIES: list[Mapping[str, str | Callable[[int, float], list[Sequence[int]]]]] = [
    TIME,
    MOTION,
    LOOKS,
    OVERLAYS,
    LAYOUTS,
]
