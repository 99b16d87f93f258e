// The choices that this browser remembers. Blur and mute are not among them: every case starts so.

const forThisVisit = new Map(); // for a browser that allows no storage

export function prefers(name, usual = false) {
  try {
    return JSON.parse(localStorage.getItem(`vidmod.${name}`)) ?? usual;
  } catch {
    return forThisVisit.get(name) ?? usual;
  }
}

export function prefer(name, value) {
  try {
    localStorage.setItem(`vidmod.${name}`, JSON.stringify(value));
  } catch {
    forThisVisit.set(name, value);
  }
}
