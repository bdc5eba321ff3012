<?php
/**
 * What posts and terms have in common as things with an address.
 *
 * @package sitemend
 */

/**
 * A post of any type, or a term.
 */
final class Sitemend_Content {
	/**
	 * The post or the term.
	 *
	 * @var WP_Post|WP_Term
	 */
	public $item;

	/**
	 * Wraps a post or a term.
	 *
	 * @param WP_Post|WP_Term $item The post or the term.
	 */
	public function __construct( $item ) {
		$this->item = $item;
	}

	/**
	 * Finds what a reference names, if it still exists.
	 *
	 * @param string $reference Such as `post:12` or `term:3`.
	 */
	public static function find( string $reference ): ?self {
		if ( ! preg_match( '/^(post|term):([1-9]\d*)$/', $reference, $parts ) ) {
			return null;
		}
		$item = 'post' === $parts[1] ? get_post( (int) $parts[2] ) : get_term( (int) $parts[2] );
		return $item instanceof WP_Post || $item instanceof WP_Term ? new self( $item ) : null;
	}

	/**
	 * Returns the text by which `find` finds it again.
	 */
	public function reference(): string {
		return $this->item instanceof WP_Post ? "post:{$this->item->ID}" : "term:{$this->item->term_id}";
	}

	/**
	 * Returns the post's type or the term's taxonomy.
	 */
	public function type(): string {
		return $this->item instanceof WP_Post ? $this->item->post_type : $this->item->taxonomy;
	}

	/**
	 * Returns its title as plain text.
	 */
	public function title(): string {
		$title = $this->item instanceof WP_Post ? $this->item->post_title : $this->item->name;
		return html_entity_decode( wp_strip_all_tags( $title ), ENT_QUOTES | ENT_HTML5, 'UTF-8' );
	}

	/**
	 * Returns the slug that WordPress makes of its title, which it had unless someone chose another.
	 */
	public function default_slug(): string {
		return sanitize_title( $this->item instanceof WP_Post ? $this->item->post_title : $this->item->name );
	}

	/**
	 * Returns its slug, or the one that it will have once it is published or out of the trash.
	 */
	public function slug(): string {
		if ( $this->item instanceof WP_Term ) {
			return $this->item->slug;
		}
		$slug = preg_replace( '/__trashed(-\d+)?$/', '', $this->item->post_name );
		return '' === $slug ? $this->default_slug() : $slug;
	}

	/**
	 * Whether things of its type have pages of their own. A media file's page does not count.
	 */
	public function has_page(): bool {
		if ( $this->item instanceof WP_Term ) {
			return is_taxonomy_viewable( $this->type() );
		}
		return 'attachment' !== $this->type() && is_post_type_viewable( $this->type() );
	}

	/**
	 * Whether anyone may see its page.
	 */
	public function is_public(): bool {
		return $this->has_page() && ( $this->item instanceof WP_Term || ! empty( get_post_status_object( $this->item->post_status )->public ) );
	}

	/**
	 * Returns its address, or the one that it will have once it is published.
	 */
	public function link(): string {
		if ( $this->item instanceof WP_Term ) {
			$link = get_term_link( $this->item );
			return is_string( $link ) ? $link : '';
		}
		$post = $this->item;
		if ( ! $this->is_public() ) {
			$post              = clone $post;
			$post->post_status = 'publish';
			$post->post_name   = $this->slug();
		}
		return (string) get_permalink( $post );
	}
}
