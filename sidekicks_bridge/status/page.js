// Keeps the page current while it is in view. Only what differs is touched, so focus, selection and tooltips stay.
const PAUSE = 2000;

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes];
  [...fresh.childNodes].forEach((child) => (olds.length ? patch(olds.shift(), child) : old.append(child)));
  olds.forEach((child) => child.remove());
}

async function refresh() {
  try {
    // Not the whole address: `fetch` refuses one that holds a password.
    const answer = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(5000) });
    if (answer.status === 401) return location.reload();
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    document.documentElement.lang = fresh.documentElement.lang;
    document.documentElement.className = fresh.documentElement.className;
    document.title = fresh.title;
    patch(document.body, fresh.body);
  } catch {
    document.body.classList.add("stale");
  }
}

async function follow() {
  if (!document.hidden) await refresh();
  setTimeout(follow, PAUSE);
}

setTimeout(follow, PAUSE / 4);
