import { Checkbox } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { Popover } from "../../components/Popover";
import { navigate, useView } from "../../view/navigation";
import { SIDE_TITLES, SIDES } from "./sides";

/** What the reader knows about traffic, which profiles alone cannot tell from a slowdown of everything. */
export function LoadOptions() {
  const view = useView();
  const isCounted = view.base_requests !== "" && view.target_requests !== "";
  const state = isCounted ? "counted" : view.load === "equal" ? "equal" : "estimated";
  return (
    <Popover
      label="Traffic"
      className={`button ${state === "estimated" ? "" : "in-use"}`}
      button={
        <>
          Traffic: {state}
          <Icon name="down" />
        </>
      }
    >
      {(close) => (
        <form
          className="form prose"
          onSubmit={(event) => {
            event.preventDefault();
            const form = new FormData(event.currentTarget);
            navigate({ base_requests: form.get("base") as string, target_requests: form.get("target") as string });
            close();
          }}
        >
          <p className="muted">
            A change that all functions share is taken to be traffic. If you know the traffic, it is judged too.
          </p>
          <Checkbox
            label="Each instance had the same load on both sides"
            checked={view.load === "equal"}
            onChange={(isEqual) => navigate({ load: isEqual ? "equal" : "estimate" })}
          />
          {SIDES.map((name) => (
            <label key={name}>
              Requests served by the {SIDE_TITLES[name].toLowerCase()}
              <input name={name} type="number" min={1} defaultValue={view[`${name}_requests`]} />
            </label>
          ))}
          <button className="button primary">Apply</button>
        </form>
      )}
    </Popover>
  );
}
