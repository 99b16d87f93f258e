"""Effects of editing apps, for `edited_copies.py --edits effects`, which explains their form.

Edits of these kinds are in `vidmod_plugins.kit.edits`, so they are not new to the shipped weights.
"""


def moved(across: str, down: str) -> str:
    """A filter that takes each pixel from the place that two expressions give."""
    return f"geq='p({across},{down})':interpolation=nearest"


def mixed(effect: str, blend: str) -> str:
    """A filter that blends the picture with a filtered version of itself."""
    return f"format=gbrp,split[plain][twin];[twin]{effect}[changed];[plain][changed]blend={blend}"


_TWIST = "{k}*1.2*max(0,1-hypot(X/W-0.5,Y/H-0.5)*2.2)"
WARPS = {
    "ripple": moved("X+W*0.018*{k}*sin(Y/H*22+T*5)", "Y+H*0.018*{k}*sin(X/W*18+T*4)"),
    "swirl": moved(
        f"st(0,{_TWIST});W/2+(X-W/2)*cos(ld(0))-(Y-H/2)*sin(ld(0))",
        f"st(0,{_TWIST});H/2+(X-W/2)*sin(ld(0))+(Y-H/2)*cos(ld(0))",
    ),
    "glitch": moved("mod(X+W+W*0.09*{k}*sin(floor(Y/H*14)*78.2+floor(T*5)*12.9),W)", "Y"),
    "frosted_glass": moved("X+W*0.03*{k}*(random(0)-0.5)", "Y+W*0.03*{k}*(random(0)-0.5)"),
    "kaleidoscope": moved("min(X,W-1-X)", "Y"),
    "sliding_panels": moved("X", "mod(Y+H+H*0.12*{k}*sin(T*1.5+floor(X/W*3)*2.1),H)"),
    "beat_zoom": "zoompan=z='1+0.35*{k}*exp(-5*mod(it,0.6))':x='(iw-iw/zoom)/2':y='(ih-ih/zoom)/2'"
    ":d=1:s={w}x{h}:fps={fps}",
}
LOOKS = {
    "neon_edges": mixed("gblur=sigma=1,sobel=scale=2*{k}", "all_expr='min(255,A*0.3+B)'"),
    "thermal": "format=yuv444p,pseudocolor=preset=turbo",
    "solarise": "lutrgb=r='255-abs(2*val-255)':g='255-abs(2*val-255)':b='255-abs(2*val-255)'",
    "bloom": mixed("gblur=sigma=12", "all_mode=screen"),
    "halftone": "format=gray,geq='255*gt(p(X,Y),128+62*(sin(X*{k})+sin(Y*{k})))'",
    "colour_pop": "colorhold=color=0xc06040:similarity=0.2*{k}",
    "tilt_shift": mixed("gblur=sigma=7", "all_expr='A+(B-A)*clip(abs(Y/H-0.5)*6*{k}-0.6,0,1)'"),
    "echo_trails": "tmix=frames=13:weights='2 0 0 0 2 0 0 0 2 0 0 0 5'",
    "strobe": "eq=brightness='0.3*{k}*sgn(sin(t*19))':eval=frame",
}
COVERS = {
    "light_leak": "format=gbrp,split[plain][twin];[twin]scale=32:32,"
    "geq=r='255*exp(-6*pow(X/W-0.5-0.5*sin(T),2))':g='150*exp(-9*pow(X/W-0.5-0.5*sin(T),2))':b=30,"
    "scale={w}:{h},setsar=1[leak];[plain][leak]blend=all_mode=screen",
    "round_mask": "geq=lum='if(lt(hypot(X-W/2,Y-H/2),min(W,H)*0.5*{k}),p(X,Y),16)'"
    ":cb='if(lt(hypot(X-W/2,Y-H/2),min(W,H)*0.5*{k}),p(X,Y),128)'"
    ":cr='if(lt(hypot(X-W/2,Y-H/2),min(W,H)*0.5*{k}),p(X,Y),128)'",
    "keyed_highlights": "format=yuva420p,lumakey=threshold=1:tolerance=0.3*{k}[front];"
    "[other][front]overlay=shortest=1",
    "censor_mosaic": "split[plain][twin];[twin]crop=iw*0.35*{k}:ih*0.45*{k},pixelize=24:24[patch];"
    "[plain][patch]overlay=(W-w)/2:(H-h)/3",
}
FAMILIES = [WARPS, LOOKS, COVERS]
