const $ = (selector) => document.querySelector(selector);

const STATUS = {
  null: "Researching. Closing this tab cancels it.",
  completed: "Done.",
  budget_exhausted: "The allowance ran out. This is a partial result.",
  user_cancelled: "Cancelled. This is what was found until then.",
};

// It outlasts a reload, but not the tab.
let task = JSON.parse(sessionStorage.getItem("task"));
let events;

function show({ status, stop_reason, estimated_cost, limits, model_calls, tool_calls, result }) {
  const { findings = [], open_questions = [] } = result;
  const list = (texts) => texts.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  const limit = limits.maxEstimatedCostUsd;
  $("#task").hidden = false;
  $("#status").textContent = STATUS[stop_reason] ?? "It stopped early. This is a partial result.";
  Object.assign($("meter"), { max: limit, value: estimated_cost });
  $("#usage").textContent =
    `$${estimated_cost.toFixed(4)} of $${limit.toFixed(2)} · ${model_calls} model calls · ${tool_calls} searches`;
  $("#findings").replaceChildren(...list(findings));
  $("#open").replaceChildren(...list(open_questions));
  $("#cancel").hidden = status !== "running";
  $("#continue").hidden = status === "running" || stop_reason === "completed";
}

/** The gateway ends the stream with the task. EventSource comes back each second, and so sees late notes too. */
function follow() {
  events?.close();
  events = new EventSource(`${task.url}/events?cancel_on_disconnect=true&grace_ms=1500&token=${task.token}`);
  events.onmessage = ({ data }) => show(JSON.parse(data));
}

async function post(url, body, headers = {}) {
  const init = {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json", ...headers },
  };
  const response = await fetch(url, init);
  if (response.ok) return response.json();
  $("#status").textContent = await response.text();
  throw new Error(`${url} answered ${response.status}`);
}

$("form").onsubmit = async (event) => {
  event.preventDefault();
  task = await post("/research", { question: $("input").value });
  sessionStorage.setItem("task", JSON.stringify(task));
  follow();
};

$("#cancel").onclick = () => post(`${task.url}/cancel`, {}, { authorization: `Bearer ${task.token}` });

$("#continue").onclick = async () => {
  $("#continue").hidden = true;
  await post("/continue", { token: task.token });
  follow();
};

if (task) follow();
