<?php
/**
 * One stored string that a page shows, and who may change it.
 *
 * @package sitemend
 */

/**
 * A cell that sitemend may read, or one string of it. `Sitemend_Post_Places` and `Sitemend_Site_Places` make these.
 *
 * Its id is `KIND:ROW`, and for a packed value `KIND:ROW:STYLE:PATH`.
 */
final class Sitemend_Place {
	private const FILTERED = "a save by this user would strip or alter some of its HTML\n"
		. 'Give sitemend a user who has the unfiltered_html capability, such as an editor.';

	/**
	 * The start of the id, such as `title:7`.
	 *
	 * @var string
	 */
	public string $id;

	/**
	 * What to call it, such as `the title of "Fees"`.
	 *
	 * @var string
	 */
	public string $name;

	/**
	 * Where a person edits it.
	 *
	 * @var string
	 */
	public string $edit;

	/**
	 * Whether WordPress lets the user edit it.
	 *
	 * @var bool
	 */
	public bool $may_edit;

	/**
	 * The cell.
	 *
	 * @var Sitemend_Cell
	 */
	public Sitemend_Cell $cell;

	/**
	 * Whether more than one page may show it.
	 *
	 * @var bool
	 */
	public bool $is_shared = true;

	/**
	 * The address of the page that it belongs to, if only that page and those that link to it can show it.
	 *
	 * @var string|null
	 */
	public ?string $page = null;

	/**
	 * The words that are shown for an address.
	 *
	 * @var string|null
	 */
	public ?string $label = null;

	/**
	 * Why nobody may write it.
	 *
	 * @var string|null
	 */
	public ?string $obstacle = null;

	/**
	 * The post that it is part of, or 0.
	 *
	 * @var int
	 */
	public int $post = 0;

	/**
	 * What it may hold: `content`, the `post` or `data` HTML of kses, a `comment`, plain `text`, or an `address`, which may be empty.
	 *
	 * @var string
	 */
	public string $holds = 'post';

	/**
	 * What WordPress would store for a new value of the cell, if it has a sanitizer of its own.
	 *
	 * @var Closure|null
	 */
	public ?Closure $sanitize = null;

	/**
	 * For a value that may be packed: a pattern for the paths of the strings that may be read.
	 *
	 * @var string|null
	 */
	public ?string $paths = null;

	/**
	 * What must still hold of the row at the write, in SQL.
	 *
	 * @var string
	 */
	public string $condition = '1 = 1';

	/**
	 * What a write must leave as it is.
	 *
	 * @var array<string, string>
	 */
	public array $untouchable = array();

	/**
	 * Clears the caches that have a copy of the cell.
	 *
	 * @var Closure
	 */
	public Closure $clear_caches;

	/**
	 * The cell's strings, once they are needed.
	 *
	 * @var Sitemend_Value|null
	 */
	private ?Sitemend_Value $value = null;

	/**
	 * Makes a place.
	 *
	 * @param array $fields Its public properties.
	 */
	public function __construct( array $fields ) {
		foreach ( $fields as $name => $value ) {
			$this->$name = $value;
		}
	}

	/**
	 * Lists the strings that may be read, by their path.
	 *
	 * @return array<string, string>
	 */
	public function texts(): array {
		$is_listed = fn( string $path ): bool => null === $this->paths || preg_match( $this->paths, $path );
		return array_filter( $this->value()->texts, $is_listed, ARRAY_FILTER_USE_KEY );
	}

	/**
	 * Returns the id of one of its strings.
	 *
	 * @param string $path The string's path.
	 */
	public function id_of( string $path ): string {
		return null === $this->paths ? $this->id : "$this->id:{$this->value()->style_of( $path )}:$path";
	}

	/**
	 * Whether a string is an address and nothing else.
	 *
	 * @param string $path The string's path.
	 */
	public function is_address( string $path ): bool {
		if ( null === $this->paths ) {
			return 'address' === $this->holds;
		}
		$key = '/' === $path ? $this->cell->row->meta_key ?? '' : $path;
		return (bool) preg_match( preg_match( '~(?:^|[/_-])(?:url|href|src|link)$~i', $key ) ? '~^[^<>\n]+$~' : '~^(?:https?:)?/\S+$~i', $this->value()->texts[ $path ] );
	}

	/**
	 * Describes one of its strings to sitemend. The text travels as base64, which firewalls and output filters leave
	 * alone. A user who may not edit the place gets only its name.
	 *
	 * @param string $path The string's path.
	 */
	public function describe( string $path ): array {
		$text = $this->may_edit ? $this->value()->texts[ $path ] : '';
		return array(
			'id'          => $this->id_of( $path ),
			'name'        => $this->name,
			'edit'        => $this->edit,
			'page'        => $this->page,
			'label'       => $this->may_edit ? $this->label : null,
			'is_shared'   => $this->is_shared,
			'is_address'  => $this->is_address( $path ),
			'content'     => base64_encode( $text ),
			'version'     => hash( 'sha256', $text ),
			'untouchable' => (object) $this->untouchable,
			'obstacle'    => $this->why_not_written( $path, $text ),
		);
	}

	/**
	 * Changes one of its strings, if that is still at this version. It passes by WordPress's own functions, which
	 * would move the modified date, queue pings and tell subscribers.
	 *
	 * @param string $path    The string's path.
	 * @param int    $style   The style in its id.
	 * @param string $version The version that was read.
	 * @param string $text    The new text.
	 * @return array{version: string}|WP_Error
	 */
	public function write( string $path, int $style, string $version, string $text ) {
		$old      = $this->value()->texts[ $path ];
		$obstacle = $this->why_not_written( $path, $old ) ?? $this->why_not_written( $path, $text ) ?? $this->why_unfit( $path, $text );
		$raw      = $obstacle ? '' : $this->value()->with( $path, $text, $style );
		$obstacle = $obstacle ?? $this->why_not_sanitary( $raw ) ?? $this->cell->why_too_narrow( $raw );
		if ( $obstacle ) {
			return Sitemend_Rest::error( 'refused', $obstacle );
		}
		// Unlike wp_check_post_lock, this counts a lock that the same user holds.
		if ( $this->post && (int) get_post_meta( $this->post, '_edit_lock', true ) > time() - (int) apply_filters( 'wp_check_post_lock_window', 150 ) ) {
			return Sitemend_Rest::error( 'locked', 'someone has the post open in the editor' );
		}
		if ( hash( 'sha256', $old ) !== $version || ( $text !== $old && ! $this->cell->replace( $raw, $this->condition ) ) ) {
			return Sitemend_Rest::error( 'conflict', 'it has changed since it was read' );
		}
		if ( $text !== $old ) {
			( $this->clear_caches )();
			if ( $this->post ) {
				self::announce( $this->post );
			}
			if ( $this->is_shared ) {
				do_action( 'litespeed_purge_all', 'sitemend' );
				do_action( 'sitemend_repaired_shared', $this->id );
			}
		}
		return array( 'version' => hash( 'sha256', $text ) );
	}

	/**
	 * Tells the caches that a post's page has changed.
	 *
	 * @param int $post The post's number.
	 */
	public static function announce( int $post ): void {
		clean_post_cache( $post );
		do_action( 'litespeed_purge_post', $post );
		do_action( 'sitemend_repaired', $post );
	}

	/**
	 * Says why this user may not store a text here. They may store only what a save in wp-admin would let them.
	 *
	 * @param string $path The string's path.
	 * @param string $text The text.
	 */
	private function why_not_written( string $path, string $text ): ?string {
		if ( ! $this->may_edit ) {
			return $this->obstacle ?? "WordPress does not let sitemend's user edit it\nRepair it by hand, or give sitemend an administrator's login.";
		}
		if ( $this->obstacle || current_user_can( 'unfiltered_html' ) ) {
			return $this->obstacle;
		}
		if ( $this->is_address( $path ) ) {
			// A browser also reads a numeric entity that lacks its semicolon.
			$read    = html_entity_decode( preg_replace( '/&#(?:\d++|x[\da-f]++)(?!;)/i', '$0;', $text ), ENT_QUOTES | ENT_HTML5 );
			$is_kept = ! preg_match( '/[<>"\']|^[^\/?:]*&#|^(?:javascript|vbscript|data):/i', preg_replace( '/[\x00-\x20]/', '', $read ) );
		} elseif ( 'content' === $this->holds ) {
			$is_kept = wp_unslash( apply_filters( 'content_save_pre', wp_slash( $text ) ) ) === $text;
		} else {
			$is_kept = wp_kses( $text, $this->allowed_html() ) === wp_kses_normalize_entities( $text );
		}
		return $is_kept ? null : self::FILTERED;
	}

	/**
	 * Returns the tags that kses would keep. WordPress itself adds `rel` to the links of a comment.
	 *
	 * @return array|string
	 */
	private function allowed_html() {
		if ( 'comment' === $this->holds ) {
			return array_replace_recursive( wp_kses_allowed_html( 'data' ), array( 'a' => array( 'rel' => true ) ) );
		}
		return 'text' === $this->holds ? array() : $this->holds;
	}

	/**
	 * Says why this user may not pass by the cell's sanitizer. A theme that trusts it prints the value unescaped.
	 *
	 * @param string $raw The cell's new value.
	 */
	private function why_not_sanitary( string $raw ): ?string {
		return ! $this->sanitize || current_user_can( 'unfiltered_html' ) || ( $this->sanitize )( $raw ) === $raw ? null : self::FILTERED;
	}

	/**
	 * Says why a text would break the value that holds it, whoever stores it.
	 *
	 * @param string $path The string's path.
	 * @param string $text The text.
	 */
	private function why_unfit( string $path, string $text ): ?string {
		if ( null === $this->paths ) {
			return is_serialized( $text, false ) ? 'the new text would be read as a serialized value' : null;
		}
		if ( Sitemend_Value::is_packed( $text ) || ! preg_match( '//u', $text ) ) {
			return 'the new text would not be read as text';
		}
		return '' === $text && $this->is_address( $path ) ? "it needs an address\nGive it another, or remove it at $this->edit" : null;
	}

	/**
	 * Returns the cell's strings.
	 */
	private function value(): Sitemend_Value {
		$this->value ??= new Sitemend_Value( $this->cell->raw, null !== $this->paths );
		return $this->value;
	}
}
